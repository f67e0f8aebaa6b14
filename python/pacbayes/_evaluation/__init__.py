"""A fitted model against rows whose targets are known.

additive     what an additive model says of such rows
subject      what any model says of them
own_rows     the checks of a fit, on a sample of its rows
rows         arrays, frames, tables and files as batches of such rows
certificate  the loss on them, beside a certificate's bound
result       what `evaluate` returns
evaluate     the pass
"""
