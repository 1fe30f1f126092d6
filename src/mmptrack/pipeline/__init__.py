"""`annotate`: the stages in order, and running them in parallel, resumably, on one machine or many."""
