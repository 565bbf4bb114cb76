"""The report's charts, a module for each section. Each takes a small table and returns Altair.

Text from the data goes only into a chart's rows, never into a field name or an expression.
"""

from mlrec.report.charts import bias, clusters, data, models
from mlrec.report.charts.style import specification

__all__ = ["bias", "clusters", "data", "models", "specification"]
