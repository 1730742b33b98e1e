"""The results that a user gets.

Each is a record of `records`, which has its fields, with the methods that print, plot and save it.
A method imports what it needs, so that reading a report loads neither matplotlib nor pyPESTO.
"""

from .bands import BandResult as BandResult
from .base import Result as Result
from .check import CheckResult as CheckResult
from .plan import PlanResult as PlanResult
from .profiles import ProfileResult as ProfileResult
from .rank import RankResult as RankResult
from .regions import RegionResult as RegionResult
from .report import Report as Report
