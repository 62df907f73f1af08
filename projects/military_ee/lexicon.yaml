# Seed trigger words for the seven event types of CCKS-2022.
# Model-written: a language model chose them from the frequent words of the training split.
攻击事件: [攻击, 打击, 摧毁, 击中, 命中, 击落, 击毁, 空袭, 袭击, 轰炸, 消灭]
部署事件: [部署, 抵达, 返回, 飞抵, 驻泊, 服役, 列装, 派遣, 增派, 前往]
侦查事件: [侦察, 跟踪, 探测, 监视, 识别, 搜索, 发现, 锁定, 监控]
机动事件: [进入, 驶入, 穿越, 飞越, 闯入, 飞过, 穿航, 前往, 驶往]
防守事件: [拦截, 防御, 保护, 防止]
保障事件: [加油, 补给, 吊运, 支援, 运送, 补充]
封锁事件: [封锁]
