def cautions_in(change, calls):
    return []
