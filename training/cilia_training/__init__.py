"""Graphs, simulator, fitting, evaluation and export."""
