"""The same as `mmortho demo`."""

import sys

from mmortho.cli import main

if __name__ == "__main__":
    main(["demo", *sys.argv[1:]])
