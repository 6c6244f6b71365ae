"""Layouts that are no product of splits: any exact tiling by boxes, and block-cyclic ones."""
