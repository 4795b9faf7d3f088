"""A stand-in for the Slicer application, over its real MRML, logics and displayable managers.

Importing this package installs `qt`, `ctk`, `slicer.app` and the rest, and loads the extension's modules.
"""

from Testing.host.application import Host

HOST = Host()
