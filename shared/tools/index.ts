export { externalSecretsCrds, type Tool, type ToolName, toolNamed, toolNames } from './catalog.ts';
export { findGo } from './go.ts';
export { buildPrograms, type GoModule } from './go-module.ts';
export { prepareKubernetesModule } from './kubernetes-module.ts';
export { ensureTool, listTools, type Want } from './lookup.ts';
export { prebuiltVersions } from './prebuilt.ts';
export { programVersion } from './probe.ts';
export { listSourceOf, publishedVersions } from './published.ts';
export { type ToolSettings, toolSettings } from './settings.ts';
