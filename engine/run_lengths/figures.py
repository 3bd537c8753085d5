"""The figure of the mean time to false alarm."""

from ..figures.panels import Panel, Table, against


def false_alarm_times(table: Table, name: str) -> Panel:
    return against(table, "threshold", "mtfa", name, x_scale="auto", y_scale="log")
