"""A fit: settings, the plan, three drivers that follow it, and the finish that they share."""
