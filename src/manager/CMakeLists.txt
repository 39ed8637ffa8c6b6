keelson_module(manager USES controller command server)
