"""The SCN ensembles: the paper's combination, and the default mixture."""
