apiVersion: example.com/v1
kind: Site
metadata: {name: blog}
spec: {template: plain, title: My blog, host: blog.example.com}
