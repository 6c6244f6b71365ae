"""The policy of automatic arrays: a thin shell around the operations, which never meet one.

A call takes one of three routes (`calls.py`). If all its arrays are small, NumPy makes it on every
rank. Otherwise the operation makes it, on explicit views. If there is none, or it refuses, the
arrays are gathered for NumPy.
"""
