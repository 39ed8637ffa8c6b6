pull then push, leaving the origin alone:
  - set:
      a/x: {allowed: "true", allowedIn: b, data: {k: v}}
      b/x: {from: a/x, to: "*"}
    expect: {c/x: {data: {k: v}, from: null, to: null}, a/x: {version: null}}
    warnings: [a/x Conflict]
  - set: {a/x: {data: {k: w}}}
    expect: {a/x: {data: {k: w}}, c/x: {data: {k: w}}}
    warnings: [a/x Conflict]

an origin without annotations is left alone too:
  - flags: {allow-all: true}
    set: {a/x: {data: {k: v}}, b/x: {from: a/x, to: "a,c", data: {own: o}}}
    expect: {a/x: {data: {k: v}}, c/x: {data: {k: v, own: o}}}
    warnings: [a/x Cycle]

a replica that became a source follows, and outlives, its own source:
  - set: {a/x: {to: b, data: {k: v}}}
  - set: {b/x: {to: c}, a/x: {data: {k: w}}}
    expect: {c/x: {data: {k: w}}}
  - set: {a/x: null}
    expect: {b/x: {data: {k: w}, source: null}, c/x: {data: {k: w}}}

a replica gives no permission that its source gave:
  - set: {a/x: {to: b, allowed: "true", allowedIn: "*", copy: "*", data: {k: v}}, c/y: {from: b/x}}
    expect: {b/x: {to: null, allowed: null, copy: null}, c/y: {data: null}}
    warnings: [c/y PullRefused]

nothing is pushed into what others may pull from:
  - set: {b/x: {allowed: "true", allowedIn: c}, c/y: {from: b/x}, a/x: {to: b, data: {k: v}}}
    expect: {b/x: {data: null}, c/y: {data: null}}
    warnings: [b/x Conflict]

two sources that name each other are not written:
  - set: {a/x: {to: b, data: {k: a}}, b/x: {to: a, data: {k: b}}}
    writes: 0
    warnings: [a/x Conflict, b/x Conflict]

nor are two that the peer has fought over:
  - set:
      a/x: {to: b, version: "1", replicated: k, data: {k: a}}
      b/x: {to: a, version: "2", replicated: k, data: {k: b}}
    writes: 0
    warnings: [a/x Cycle, b/x Cycle]
  - set: {a/x: null}
    expect: {b/x: {data: {k: b}}}

pulls in a circle stand still:
  - flags: {allow-all: true}
    set:
      a/x: {from: b/x, data: {k: a}}
      b/x: {from: a/x, data: {k: b}}
      c/x: {from: c/x}
      ab/x: {from: a/x}
    expect: {ab/x: {data: {k: a}}}
    writes: 1
    warnings: [a/x Cycle, b/x Cycle, c/x Cycle]

of two sources, the one that has the target keeps it, and else the older wins:
  - set: {c/x: {to: none, data: {k: older}}}
  - set: {a/x: {to: "b,d", data: {k: newer, j: newer}}}
  - set: {c/x: {to: "b,d"}, d: {}}
    expect: {b/x: {source: a/x}, d/x: {data: {k: older}}}
    warnings: [b/x Conflict, d/x Conflict]
  - set: {a/x: null}
    expect: {b/x: {data: {k: older}, source: c/x}}
    writes: 1
