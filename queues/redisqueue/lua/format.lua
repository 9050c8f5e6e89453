-- Shared part: a tenant's format. Format 1 kept the state hash at TENANT and the records at
-- TENANT:records, and each of its functions reads one of those hashes before it writes or returns.
-- Later formats keep their version in both keys, as a string, so those functions fail with WRONGTYPE.

local FORMAT = '2'

-- These operations read a format 1 tenant without migrating it.
local READ_OPERATIONS = { find = true, browse = true, measure = true, get = true, scan = true, receipt = true, tagged = true }

local function isWrongType(reply) return type(reply) == 'table' and sub(reply.err, 1, 9) == 'WRONGTYPE' end

local function replaceWithVersion(key, newKey)
  if isWrongType(pcall('GET', key)) then call('RENAME', key, newKey) end
  call('SET', key, FORMAT)
end

-- TENANT is written last, since it marks the migration as complete.
local function migrateTenant()
  replaceWithVersion(tenantKey('records'), VERSIONS)
  replaceWithVersion(TENANT, STATE)
end

-- Returns an error reply if the operation must not run. Only commit and migrate may write to a tenant that does not exist.
local function checkFormat(operation)
  local version = pcall('GET', TENANT)
  if version == FORMAT then return nil end
  if type(version) == 'string' then return redis.error_reply('NEWERFORMAT the tenant has format ' .. sub(version, 1, 32)) end
  if version and not isWrongType(version) then return version end
  if operation == 'commit' or operation == 'migrate' then return migrateTenant() end
  if not version then return nil end
  if not READ_OPERATIONS[operation] then return redis.error_reply('OLDERFORMAT the tenant has format 1') end
  STATE, VERSIONS = TENANT, tenantKey('records')
end
