"""The error for all that would leave a part of a gradient out."""

import sys

from ...diagnostics.source import users_line


def no_gradient(cause: str) -> TypeError:
    return TypeError(
        f"{cause}, at {users_line(sys._getframe())}\n"
        "Use the functions of mpiarray or NumPy on the array itself. Pass a value that is to count "
        "as a constant through stop_gradient. Give your own kernel a gradient with custom_vjp."
    )


def not_repeatable(action: str) -> TypeError:
    return TypeError(
        f"a step of loop {action}, at {users_line(sys._getframe())}\n"
        "The gradient runs the steps again, so each must depend on its number and its state alone. "
        "Put what changes in the state, and draw random numbers before the loop."
    )
