import numpy as np, os
from numba import types
from numba.extending import typeof_impl, models, register_model, lower_builtin, type_callable
from numba.core.imputils import lower_constant
from llvmlite import ir, binding
import operator
V = np.zeros(64, np.float32)
V[:24] = [0.5, 0.25, 0.0, 1.0, 5, 1.0, 2.0, 7,   2.2, 0.5, 0.2, 1.5, 0.15, 1.0, 0, 1.0,   0.55, 1.25, 1.0, 1.0, 1.0, 0.3, 1, 1]
V[15]=300; V[24]=0.8; V[25]=0.1; V[26]=0; V[27]=1; V[28]=0.01; V[30]=0; V[31]=-0.3; V[32]=0.2; V[33]=1
V[35:47]=[4,2.5,.8,1,5,.25,1.5,1/1.2,12,0,0,4]; V[1]=.1; V[15]=600; V[11]=4; V[12]=.4; V[16]=.4; V[17]=1.1; V[20]=1.2; V[3]=1.3
V[47]=1; V[38]=.15; V[36]=1.6; V[41]=1.2; V[42]=.55; V[16]=.3; V[17]=1; V[11]=3.5
V[7]=0; V[5]=.7; V[6]=.5; V[15]=250; V[3]=1.6; V[46]=6; V[39]=6; V[20]=1.1; V[13]=2; V[1]=.2; V[42]=.5
V[52]=.8; V[53]=1; V[48]=.06; V[49]=.5; V[50]=1; V[39]=5; V[15]=300
V[44]=.8; V[37]=.55
V[18]=.4; V[34]=.15; V[19]=2; V[28]=.012
V[54]=8; V[55]=3
V[54]=7; V[55]=2.5; V[57]=.35
V[57]=1
for kv in ("0=0.764 1=0.221 2=0.199 3=1.58 8=2.56 9=0.85 10=0.6 11=2.63 12=0.912 13=3 15=227 16=0.304 17=1.29 20=1.35 23=0.708 38=0.177 39=5.34 41=2 42=0.4 48=0.0409 49=0.059 25=0.117 24=0.642 35=4.82 46=4.3 " + os.environ.get("P", "")).split():
    k, v = kv.split("="); V[int(k)] = float(v)
binding.add_symbol("tune_values", V.ctypes.data)
class Tune: pass
class TT(types.Dummy): pass
T = TT("tune"); P = Tune()
register_model(TT)(models.OpaqueModel)
typeof_impl.register(Tune)(lambda v, c: T)
lower_constant(TT)(lambda c, b, t, v: c.get_dummy_value())
type_callable(operator.getitem)(lambda c: lambda a, i: types.float32 if a == T else None)
@lower_builtin(operator.getitem, TT, types.Integer)
def _(c, b, s, a):
    g = b.module.globals.get("tune_values") or ir.GlobalVariable(b.module, ir.FloatType(), "tune_values")
    return b.load(b.gep(g, [a[1]]))
