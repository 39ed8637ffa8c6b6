a target follows its source and keeps what is its own:
  - set:
      a/x: {allowed: "true", allowedIn: "b", data: {k: v, old: o}, labels: {l: "1"}}
      b/y: {from: a/x, data: {own: o, k: placeholder}}
    expect: {b/y: {data: {k: v, old: o, own: o}, replicated: "k,old", labels: null}}
  - set: {a/x: {data: {k: w, old: null}}}
    expect: {b/y: {data: {k: w, own: o}}}
  - set: {b/y: {data: {k: null}}}
    expect: {b/y: {data: {k: w, own: o}}}
  - set: {a/x: null}
    expect: {b/y: {data: {own: o}, from: a/x, version: null}}
    warnings: [b/y SourceMissing]
  - set: {a/x: {allowed: "1", allowedIn: "*", data: {k: back}}}
    expect: {b/y: {data: {k: back, own: o}}}

a pull needs both annotations, and a refusal stops no other:
  - set: {a/x: {data: {k: v}}, b/y: {from: a/x}, ab/y: {from: a/x}}
    warnings: [b/y PullRefused, ab/y PullRefused]
    writes: 0
  - set: {a/x: {allowed: "true"}}
    warnings: [b/y PullRefused, ab/y PullRefused]
    writes: 0
  - set: {a/x: {allowed: "false", allowedIn: "a|b"}}
    warnings: [b/y PullRefused, ab/y PullRefused]
    writes: 0
  - set: {a/x: {allowed: "true"}}
    expect: {b/y: {data: {k: v}}, ab/y: {data: null}}
    warnings: [ab/y PullRefused]

a refused target keeps its data, even when the source goes:
  - set: {a/x: {allowed: "true", allowedIn: b, data: {k: v}}, b/y: {from: a/x}}
  - set: {a/x: {allowedIn: c, data: {k: new}}}
    writes: 0
    warnings: [b/y PullRefused]
  - set: {a/x: null}
    expect: {b/y: {data: {k: v}}}
    warnings: [b/y SourceMissing]

changing and removing replicate-from take effect:
  - flags: {allow-all: true}
    set: {a/x: {data: {one: "1"}}, c/x: {data: {two: "2"}}, b/y: {from: a/x}}
  - set: {b/y: {from: c/x}}
    expect: {b/y: {data: {two: "2"}}}
  - set: {b/y: {from: c/typo}}
    writes: 0
    warnings: [b/y SourceMissing]
  - set: {b/y: {from: null}, c/x: {data: {two: later}}}
    expect: {b/y: {data: {two: "2"}, source: null, replicated: null}}

a source that pushes to an object lets it pull:
  - set: {a/x: {to: b, data: {k: v}}, b/x: {from: a/x}, b/y: {from: a/x}}
    expect: {b/x: {data: {k: v}}, b/y: {data: null}}
    warnings: [b/y PullRefused]
  - set: {a/x: null}
    expect: {b/x: {data: null}}
    warnings: [b/x SourceMissing, b/y SourceMissing]

a pull wins over a push from elsewhere:
  - set:
      a/x: {allowed: "true", allowedIn: b, data: {k: pulled}}
      c/x: {to: b, data: {k: pushed, j: pushed}}
      b/x: {from: a/x}
    expect: {b/x: {data: {k: pulled}}}
    warnings: [b/x Conflict]

forged bookkeeping gains nothing:
  - set:
      a/x: {to: c, data: {k: secret}}
      b/x: {source: a/x, record: '{"at":"b/x","origin":"created"}', replicated: k, version: "1", data: {own: o}}
      ab/x: {from: a/x, source: a/x, record: '{"at":"ab/x","origin":"pulled"}', replicated: k, version: "1"}
    expect: {b/x: {data: {own: o}}, ab/x: {data: null}}
    warnings: [ab/x PullRefused]
