"""The one exception that users are meant to see."""


class UserError(Exception):
    """Something the user can put right. The message is one line: the cause, then the remedy."""


def check_rank(rank: int, world_size: int) -> None:
    if not 0 <= rank < world_size:
        raise UserError(f"--rank {rank} does not fit --world-size {world_size}. Ranks count from 0.")
