-- Bounds what one client can make a server hold. Triton itself reads and queues all that it is sent.
--
-- A stream that is under way cannot be given an error by a proxy. So the request that goes too far
-- is swapped for one that asks for a model named after the fault, which Triton then quotes.

local MIB = 1024 * 1024
local BYTES_PER_S = (tonumber(os.getenv("BECKON_CLIENT_MB_PER_S")) or 48) * MIB
local LARGEST_REQUEST = 17 * MIB
local MOST_IN_FLIGHT = 8 -- on one stream
local MOST_HELD, MOST_STREAMS = 128 * MIB, 1024 -- for one client
local LEAST_SENT, LEAST_HELD = 16 * 1024, 64 * 1024 -- what even the smallest request counts as
local FORGIVEN_PER_S = 8 * MIB -- of requests that were abandoned, which a server may still have
local HEADER, PAUSE_MS = 5, 20

local clients = {}

local function now_s()
  local now = core.now()
  return now.sec + now.usec / 1e6
end

local function catch_up(client)
  local now = now_s()
  local passed_s = math.max(now - client.seen_s, 0)
  client.seen_s = now
  client.credit = math.min(client.credit + passed_s * BYTES_PER_S, BYTES_PER_S / 4)
  client.abandoned = math.max(client.abandoned - passed_s * FORGIVEN_PER_S, 0)
end

core.register_task(function()
  while true do
    core.sleep(60)
    for name, client in pairs(clients) do
      if client.streams == 0 and now_s() - client.seen_s > 60 then clients[name] = nil end
    end
  end
end)

local Limits = { id = "limits", flags = filter.FLT_CFG_FL_HTX }
Limits.__index = Limits

function Limits:new()
  return setmetatable({ request_left = 0, reply_left = 0, in_flight = {} }, Limits)
end

function Limits:http_headers(txn, message)
  if not message:is_resp() then
    local name = tostring(txn.f:src()) .. " " .. tostring(txn.f:ssl_c_s_dn("CN"))
    clients[name] = clients[name]
      or { credit = BYTES_PER_S, held = 0, abandoned = 0, streams = 0, seen_s = now_s() }
    self.client = clients[name]
    self.client.streams = self.client.streams + 1
  end
  filter.register_data_filter(self, message.channel)
end

function Limits:end_analyze()
  local client = self.client
  self.client = nil
  if not client then return end
  client.streams = client.streams - 1
  for _, held in ipairs(self.in_flight) do
    client.held, client.abandoned = client.held - held, client.abandoned + held
  end
end

function Limits:fault(is_compressed, length)
  local client = self.client
  if is_compressed then return "requests may not be compressed" end
  if length > LARGEST_REQUEST then return "a request may have 17 MiB at most" end
  if #self.in_flight >= MOST_IN_FLIGHT then return "a stream may have 8 requests in flight at most" end
  if client.streams > MOST_STREAMS then return "this client has 1024 streams open" end
  if client.held + client.abandoned + length > MOST_HELD then return "this client has 128 MiB in flight" end
end

-- Each gRPC message begins with a flag for compression, and its length.
local function header_at(data, offset)
  local flag, length = string.unpack(">BI4", data, offset + 1)
  return flag ~= 0, length
end

function Limits:count_replies(data)
  local offset, available = 0, #data
  while self.reply_left < available - offset do
    offset, self.reply_left = offset + self.reply_left, 0
    if available - offset < HEADER then return offset end
    self.reply_left = HEADER + select(2, header_at(data, offset))
    if self.client then self.client.held = self.client.held - (table.remove(self.in_flight, 1) or 0) end
  end
  self.reply_left = self.reply_left - (available - offset)
  return available
end

function Limits:refuse(message, offset, available, fault)
  local request = string.pack("Bs1", 10, "refused by the proxy: " .. fault) -- field 1, the model's name
  local framed = string.pack(">Bs4", 0, request)
  message:remove(offset, available - offset)
  message:insert(framed, offset)
  self.is_refused = true
  return offset + #framed
end

function Limits:pass_requests(message, data)
  local client, offset, available = self.client, 0, #data
  catch_up(client)
  while offset < available do
    if client.credit <= 0 then
      filter.wake_time(PAUSE_MS)
      break
    end
    if self.is_refused then
      client.credit = client.credit - available
      message:remove(0, available)
      break
    end
    if self.request_left == 0 then
      if available - offset < HEADER then break end
      local is_compressed, length = header_at(data, offset)
      client.credit = client.credit - math.max(LEAST_SENT - length, 0)
      local fault = self:fault(is_compressed, length)
      if fault then return self:refuse(message, offset, available, fault) end
      table.insert(self.in_flight, math.max(length, LEAST_HELD))
      client.held, self.request_left = client.held + math.max(length, LEAST_HELD), HEADER + length
    end
    local passed = math.min(self.request_left, available - offset)
    offset, self.request_left = offset + passed, self.request_left - passed
    client.credit = client.credit - passed
  end
  return offset
end

function Limits:http_payload(_, message)
  local data, passed = message:body() or "", 0
  if message:is_resp() then
    passed = self:count_replies(data)
  elseif self.client then
    passed = self:pass_requests(message, data)
  end
  -- The input also counts any trailers, which go once the data has.
  return passed == #data and (message:is_resp() or not self.is_refused) and message:input() or passed
end

core.register_filter("limits", Limits, function(class) return class end)
