"""`python -m wallzero`."""

from wallzero.ui.cli import main

if __name__ == "__main__":
    main()
