import { soakHalf } from './seeds.ts';

soakHalf(1);
