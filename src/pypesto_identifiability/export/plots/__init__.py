"""Figures. Each is laid out by hand, since layout engines draw everything twice."""
