export { externalSecretsCrds, type Tool, type ToolName, toolNamed, toolNames } from './catalog.ts';
export { ensureTool, listTools } from './lookup.ts';
export { programVersion } from './probe.ts';
export { type ToolSettings, toolSettings } from './settings.ts';
