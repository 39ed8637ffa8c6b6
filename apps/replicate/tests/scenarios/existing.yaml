missing keys are added, equal ones taken over and different ones left:
  - set:
      b/x: {data: {same: s, differs: mine, own: o}, labels: {l: mine}}
      a/x: {to: b, data: {same: s, differs: theirs, new: one}, labels: {l: theirs, m: "1"}}
    expect: {b/x: {data: {same: s, differs: mine, own: o, new: one}, labels: {l: mine}, replicated: "new,same"}}
    warnings: [b/x Conflict]
  - set: {a/x: {data: {same: t}}}
    expect: {b/x: {data: {same: t, differs: mine, own: o, new: one}}}
    warnings: [b/x Conflict]
  - set: {a/x: null}
    expect: {b/x: {data: {same: t, differs: mine, own: o}, source: null}}

an object that was equal, or empty, is not deleted:
  - set: {b/x: {data: {k: v}}, c/x: {}, a/x: {to: "b,c", data: {k: v}}}
  - set: {a/x: null}
    expect: {b/x: {data: {k: v}}, c/x: {data: null}}

an object that only conflicts is not written, and makes way when it goes:
  - set: {b/x: {data: {k: mine}}, a/x: {to: b, data: {k: v}}}
    writes: 0
    warnings: [b/x Conflict]
  - set: {b/x: null}
    expect: {b/x: {data: {k: v}}}

an object that an empty source had nothing for makes way too:
  - set: {b/x: {data: {k: mine}}, a/x: {to: b}}
    writes: 0
  - set: {b/x: null}
    expect: {b/x: {source: a/x}}

overwrite-existing lets the source win:
  - flags: {overwrite-existing: true}
    set: {b/x: {data: {k: mine}}, a/x: {to: b, data: {k: v, new: one}}}
    expect: {b/x: {data: {k: v, new: one}}}
  - set: {a/x: null}
    expect: {b/x: {data: {k: v}}}

a copy that someone made of a replica is theirs:
  - set:
      c/x: &copy {source: a/x, record: '{"at":"b/x","origin":"created"}', replicated: k, version: "1", data: {k: mine}}
      b/backup: *copy
    writes: 0
  - set: {a/x: {to: c, data: {k: v}}}
    writes: 0
    warnings: [c/x Conflict]

another's immutable object is never made again:
  - set: {b/x: {immutable: true, data: {own: o}}, a/x: {to: b, data: {k: v}}}
    writes: 0
    warnings: [b/x Unchangeable]
