-- For wrk: posts the body in the file that is the first argument. With two more arguments, every request has another
-- number, counting up from the third, where the body has the second.
function init(args)
  local file = io.open(args[1])
  local body = file:read("*a")
  file:close()
  wrk.method, wrk.headers["Content-Type"] = "POST", "application/json"
  fixed = wrk.format(nil, nil, nil, body)
  counter = tonumber(args[3])
  if counter then before, after = fixed:match("^(.*)" .. args[2] .. "(.*)$") end
end

function request()
  if not counter then return fixed end
  counter = counter + 1
  return before .. counter .. after
end
