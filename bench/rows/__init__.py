"""The rows, a file for each topic. Each has a list called ROWS, and a C file for Weft's side."""
