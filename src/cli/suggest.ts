export { suggest } from '../core/suggest.ts';
