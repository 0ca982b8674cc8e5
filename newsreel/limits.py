"""The stated limits on input, well above real use. Anything beyond them is refused."""

MAX_LIST_LENGTH = 100
MAX_RECOMMENDERS = 200
MAX_PUBLISHERS = 10_000
MAX_ID_BYTES = 2_048
MAX_KEYWORDS = 1_000
MAX_PARTITIONS = 256
