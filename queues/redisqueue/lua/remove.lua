-- Deletes the keys of a tenant that holds no entry and no record.
--
-- KEYS[1]  the tenant's key
--
-- Result: {}.

function operations.remove()
  if #listRecordKeys('-', '+', 1) > 0 then return {} end
  for _, field in ipairs(call('HKEYS', STATE)) do
    if sub(field, 2, 2) == ':' then return {} end -- Only a queue's field starts with w: or s:.
  end
  call('UNLINK', TENANT, STATE, tenantKey('records'), tenantKey('sessions'))
  return {}
end
