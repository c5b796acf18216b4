from support.models import model

__all__ = ["model"]
