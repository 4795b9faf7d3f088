"""Panels and Segment Editor effects that both modules share."""
