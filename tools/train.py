"""The same as `mmortho train`."""

import sys

from mmortho.cli import main

if __name__ == "__main__":
    main(["train", *sys.argv[1:]])
