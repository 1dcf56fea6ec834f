"""`python -m fastsmooth compile`."""

import argparse
import time

from ._compile import STAGES
from ._progress import notice


def main() -> None:
    parser = argparse.ArgumentParser("python -m fastsmooth")
    parser.add_argument(
        "command",
        choices=["compile"],
        help="build every kernel now, for an image or a cluster. They are stored beside the "
        "package, or in NUMBA_CACHE_DIR",
    )
    parser.parse_args()
    notice.is_due = False
    for name, stage in STAGES.items():
        print(f"{name}: ", end="", flush=True)
        start = time.monotonic()
        stage()
        print(f"{time.monotonic() - start:.0f} s")


if __name__ == "__main__":
    main()
