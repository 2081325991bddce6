"""No comment of a note reaches any file of the site, or the graph."""

from kbtrack.output.site.build import build_site

FALSE = '`kb: selects("nvfp4_w4a4", "sm75") == "PackedNvFp4LinearKernel"`'
NOTE = f"""\
---
verified: "STAMP"
remark: hush
---
# Plans <!-- hush --> for %%hush%% Turing

A T4 <!-- hush --> gets the packed %%hush%% kernel.[^a] See [[overview|the %%hush%% overview]].

PackedNvFp4LinearKernel %%hush%% is the fallback. Open <!-- hush

hush FastNvFp4LinearKernel [[hush]] --> and shut.

- one %% hush
- hush %% two

| card | kernel |
| --- | --- |
| T4 <!-- hush --> | packed {FALSE} |

## Later %%hush%%

![a %%hush%% picture](gone.png) <!-- ![[hush.png]] -->

[^a]: {FALSE} <!-- hush -->
"""


def test_comments_reach_no_page_index_or_graph(kb, base):
    base.write_note("plans.md", NOTE.replace("STAMP", base.revisions[0]))
    base.write_note("hush.png", b"hush")
    build_site(base.workspace, "site")
    files = {p: p.read_bytes() for p in (base.root / "site").rglob("*") if p.is_file()}
    assert [path for path, data in files.items() if b"hush" in data] == []
    assert b"gets the packed" in files[base.root / "site/review.html"]
    assert b"and shut" in files[base.root / "site/data/search.js"]
    assert "hush" not in kb("-C", base.root, "graph", "--format", "json").out
