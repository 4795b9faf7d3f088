"""MRML in and out: volumes, points, segments and tables. Nothing here needs Qt."""
