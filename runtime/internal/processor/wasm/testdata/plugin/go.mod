module example.com/plugin

go 1.27

require github.com/extism/go-pdk v1.1.3
