-- Shared part: the name of every key of a tenant. KEYS[1] is TENANT, which holds
-- its format; the other keys have it as a prefix, and so share its hash tag.

local call, pcall, format = redis.call, redis.pcall, string.format
local sub, byte, char = string.sub, string.byte, string.char
local pack, unpackBytes = struct.pack, struct.unpack
local min, floor = math.min, math.floor

local TENANT, STATE, VERSIONS, ARGV
local GROUP, CONSUMER = 'sluice', 'claims'

local function tenantKey(name) return TENANT .. ':' .. name end
local function indexKey(block) return TENANT .. ':index:' .. block end
local function taggedKey(tag) return TENANT .. ':tagged:' .. tag end
local function tagsKey(block) return TENANT .. ':tags:' .. block end
local function bodiesKey(segment) return TENANT .. ':bodies:' .. segment end
local function leaseKey(token) return TENANT .. ':lease:' .. token end
local function queueKey(part, queue) return TENANT .. ':' .. part .. ':' .. queue.name end
local function readyStreamKey(queue, priority) return TENANT .. ':lane' .. char(48 + priority) .. ':' .. queue.name end
