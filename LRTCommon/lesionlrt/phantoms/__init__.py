"""Generated scans with known lesions, for the demo, the samples and the tests. None is a real patient."""
