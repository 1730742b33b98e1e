"""Simulation through AMICI."""
