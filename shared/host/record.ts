// A cluster's record on its host, which is the commit point of every change.
export * from './record/accessors.ts';
export * from './record/fence.ts';
export * from './record/fronts.ts';
export * from './record/life-cycle.ts';
export * from './record/read.ts';
export * from './record/replicas.ts';
export * from './record/schema.ts';
