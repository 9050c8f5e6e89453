-- Migrates a tenant from format 1. checkFormat has done that by the time this runs.
--
-- KEYS[1]  the tenant's key
--
-- Result: {}.

function operations.migrate() return {} end
