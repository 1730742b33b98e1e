"""The sizes of a journal's page, which all figures keep to."""

# In inches: one column (86 mm), one and a half (119 mm), and the whole text (178 mm).
WIDTHS = COLUMN, WIDE_COLUMN, PAGE = 3.4, 4.7, 7.0
# In points, at those widths.
LABEL_SIZE, SMALL_SIZE = 8.0, 7.0
# Of a subscript or a superscript, against its text.
SCRIPT_SIZE = 0.7
TICK_LENGTH, TICK_PAD, LABEL_PAD, TITLE_PAD = 2.5, 2.0, 3.0, 4.0
FRAME_WIDTH = 0.6
