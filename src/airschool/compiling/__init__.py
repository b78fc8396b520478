"""Compiling programs, keeping them between runs, and choosing where they run."""
