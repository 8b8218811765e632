def retry_delay_ms(attempt: int, base_ms: int) -> int:
    return base_ms * (attempt + 1)
