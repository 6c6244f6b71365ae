"""With this folder and the checkout on `PYTHONPATH`, any program gets the emulated GPU."""

from tests.emulated import install

install()
