"""The same as `mmortho test`."""

import sys

from mmortho.cli import main

if __name__ == "__main__":
    main(["test", *sys.argv[1:]])
