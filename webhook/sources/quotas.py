"""Reads ResourceQuotas and LimitRanges. A quota's status is not kept, so a change in its usage changes nothing here."""

from webhook.kube.limit_range import read_limit_range
from webhook.kube.quota import read_quota
from webhook.sources.source import Collection, Source

QUOTAS = Collection("", ("v1",), "resourcequotas", "ResourceQuota", ("spec",), read_quota, namespaced=True)
LIMIT_RANGES = Collection("", ("v1",), "limitranges", "LimitRange", ("spec",), read_limit_range, namespaced=True)
SOURCE = Source("quotas", (QUOTAS, LIMIT_RANGES))
