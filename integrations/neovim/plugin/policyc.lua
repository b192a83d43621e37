-- Starts `policyc lsp` for policy files, on Neovim 0.7 and newer. Copy this file into ~/.config/nvim/plugin/.
--   vim.g.policyc_path   the executable, if it is not on the PATH
--   vim.g.policyc_files  patterns of further policy files, such as { "*/policies/*.toml" }

local patterns = vim.list_extend({
  "policyc.toml",
  "policyc.json",
  "*.policyc.toml",
  "*.policyc.json",
  "*/policyc/policy.toml",
  "*/.claude/settings.json",
  "*/.claude/settings.local.json",
  "managed-settings.json",
  "*/.codex/config.toml",
  "*/.codex/rules/*.rules",
  ".srt-settings.json",
}, vim.g.policyc_files or {})

local client_id -- Only before 0.8, which has no vim.lsp.start to reuse a client.

local function attach(buffer)
  local command = (vim.g.policyc_path or "policyc"):gsub("^~/", function()
    return vim.fn.expand("~") .. "/"
  end)
  if vim.fn.executable(command) == 0 then
    local advice = "policyc: cannot find %q; install policyc, or set vim.g.policyc_path"
    return vim.notify_once(advice:format(command), vim.log.levels.WARN)
  end
  -- One server serves every project.
  local config = { name = "policyc", cmd = { command, "lsp" }, cmd_cwd = "/" }
  if vim.lsp.start then
    vim.lsp.start(config, {
      reuse_client = function(client)
        return client.name == config.name
      end,
    })
  else
    if not (client_id and vim.lsp.get_client_by_id(client_id)) then
      client_id = vim.lsp.start_client(config)
    end
    if client_id then
      vim.lsp.buf_attach_client(buffer, client_id)
    end
  end
  -- Later versions set these two themselves.
  if vim.fn.has("nvim-0.10") == 0 then
    vim.bo[buffer].omnifunc = "v:lua.vim.lsp.omnifunc"
    vim.keymap.set("n", "K", vim.lsp.buf.hover, { buffer = buffer })
  end
end

vim.api.nvim_create_autocmd({ "BufReadPost", "BufNewFile" }, {
  group = vim.api.nvim_create_augroup("policyc", {}),
  pattern = patterns,
  callback = function(event)
    attach(event.buf)
  end,
})
