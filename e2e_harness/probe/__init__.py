"""Read a live machine, or a tree, into a Machine."""
