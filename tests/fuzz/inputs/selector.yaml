seeds:
  - tier=web,env in (dev, prod),!legacy,a.io/b!=c,n>3,m<4,k notin (,x),has
  - spec.nodeName==a\,b\=c\\,status.phase!=Failed
words: in notin == != () \, \= \\ 9223372036854775808
