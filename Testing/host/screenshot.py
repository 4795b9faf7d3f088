"""A picture of the current panel beside the four views."""

import numpy as np
from PIL import Image, ImageQt

from Testing.host.views import VIEW_PIXELS

PANEL_PIXELS = 440


def screenshot(host):
    widget = host._window._current
    height = 2 * VIEW_PIXELS + 2
    widget.setFixedWidth(PANEL_PIXELS)
    widget.resize(PANEL_PIXELS, height)
    host.settle()
    widget.resize(PANEL_PIXELS, height)
    host.settle()
    panel = ImageQt.fromqimage(widget.grab().toImage())
    sheet = Image.new("RGB", (PANEL_PIXELS + height, max(height, panel.height)), panel.getpixel((0, 0))[:3])
    sheet.paste(panel)
    views = (host.views["Red"], host.view_3d, host.views["Green"], host.views["Yellow"])
    for view, (row, column) in zip(views, np.ndindex(2, 2), strict=True):
        corner = (PANEL_PIXELS + column * (VIEW_PIXELS + 2), row * (VIEW_PIXELS + 2))
        sheet.paste(Image.fromarray(view.picture()), corner)
    return sheet
