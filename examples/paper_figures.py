"""Redraw Figures 1 and 2 of Lacasse et al. (2006) and the erratum's floor.

Fetches the benchmark suite on first use. Needs pandas and matplotlib.
"""

import erratum_floor
import lacasse_figure1
import lacasse_figure2
from _shared import parse_arguments

arguments = parse_arguments(__doc__, lacasse_figure2.mushroom_parser())
print("Figure 1")
lacasse_figure1.draw(arguments.output)
print("\nFigure 2")
lacasse_figure2.draw(arguments.output, arguments.mushroom)
print("\nThe erratum")
erratum_floor.draw(arguments.output)
