"""Offers the catalogue of sent links, on a host that has one."""

from labhand.agent.runtime.providers import Provider
from labhand.agent.sdk.catalogue import Catalogue


class Catalogues(Provider):
    serves = Catalogue
