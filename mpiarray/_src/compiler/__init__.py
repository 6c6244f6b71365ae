"""One rank's arithmetic in few passes over memory, for `fuse`, `jit` and deferral.

`expressions` are lowered to `Launch`es of loop programs, and a `Pass` runs those on a back end.
Nothing here communicates.
"""
