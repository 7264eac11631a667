import json
import re


def charts_in(page):
    figures = re.findall(r'<figure class="chart.*?application/json">(.*?)</script>', page, re.S)
    return list(map(json.loads, figures))
